"""One layout for every renderer.

`outline` finds what stands in what, and in which order. Mermaid and Graphviz need no more.
`stacking` puts that outline on a grid of columns and rows, for text and for figures.

Lines flow down and sideways, never up. Edges share a line only where every box that feeds
the line feeds every box that the line goes on to, so no join or fork implies a false edge.
"""
