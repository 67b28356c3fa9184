"""The numbers in a figure of an ensemble: `summaries` has the data, and `scales` the axes."""
