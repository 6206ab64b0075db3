"""Reading a data file: a table of cells (`files`), and those as values (`columns`)."""
