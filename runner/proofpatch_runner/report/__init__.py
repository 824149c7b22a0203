"""A run as people read it. Facts come from the journal, and text from anywhere else stays text."""
