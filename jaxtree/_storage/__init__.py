"""The versioned state of a model, and the file that holds it."""
