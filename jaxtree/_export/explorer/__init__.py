"""The tree as a web page that one can explore, alone or inside a notebook."""
