"""What is to be learned: for each task its targets and how they turn, its loss terms and its metric."""
