"""What an event asks for. Nothing here does any I/O."""
