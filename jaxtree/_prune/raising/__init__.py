"""C4.5's pruning with subtree raising, which sends the training rows down the tree again."""
