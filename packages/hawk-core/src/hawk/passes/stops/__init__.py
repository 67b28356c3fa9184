"""`refine_stop`: finds the comparisons that stop a sample, and cuts its last step short there."""
