"""What any program needs of its machine: files, a cache, threads, forks and plugins."""
