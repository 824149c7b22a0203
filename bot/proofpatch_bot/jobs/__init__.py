"""The work that is waiting. The database owns it; the broker only wakes workers up."""
