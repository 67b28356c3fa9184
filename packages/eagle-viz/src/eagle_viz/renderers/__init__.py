"""The renderers. Each module has a `draw`, and is named in `eagle_viz.eagle_renderers`."""
