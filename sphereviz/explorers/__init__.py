"""One explorer for each idea of the paper. They draw what `so3uformer` computes."""
