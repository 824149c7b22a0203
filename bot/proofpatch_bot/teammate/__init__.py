"""From a request on GitHub to its result on GitHub. The service and the Action both run this."""
