"""The long-running door: a webhook receiver and Celery workers."""
