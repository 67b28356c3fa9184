"""Load and launch: turns the text into machine code, and runs it on a team of threads."""
