"""Who pays what."""


def with_tip(total, percent):
    return total + round(total * percent / 100)


def split(total, people):
    """Each person's share of the total."""
    if people < 1:
        raise ValueError("somebody has to pay")
    return [total // people] * people
