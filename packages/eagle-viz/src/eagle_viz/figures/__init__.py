"""What the renderers that use matplotlib share: the figure, its fonts and its shapes."""
