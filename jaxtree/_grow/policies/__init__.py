"""What each algorithm decides around the search, such as which column wins."""
