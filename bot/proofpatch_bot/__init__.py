"""Who asked, whether they may, and where the result goes."""
