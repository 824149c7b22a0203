"""No sandbox has a network. A command that may reach something gets a relay to a filtering proxy on the host."""
