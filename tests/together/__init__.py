"""One property test that draws the table and all the parameters together."""
