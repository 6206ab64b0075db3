"""`splitter="lookahead"`: the search for the best small tree, on the steps of either back end."""
