"""What the text of a function says: its syntax tree, its names and its annotations."""
