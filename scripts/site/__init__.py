"""The static site: the course, the live explorers and the manual."""
