import unittest

from tabsplit.bill import split, with_tip


class TipTest(unittest.TestCase):
    def test_adds_the_tip(self):
        self.assertEqual(with_tip(2000, 15), 2300)


class SplitTest(unittest.TestCase):
    def test_equal_shares(self):
        self.assertEqual(split(9000, 3), [3000, 3000, 3000])

    def test_needs_somebody(self):
        with self.assertRaises(ValueError):
            split(9000, 0)
