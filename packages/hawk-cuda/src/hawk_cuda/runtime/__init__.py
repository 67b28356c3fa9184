"""Load and launch: the driver, each GPU's memory and streams, and the run of a kernel."""
