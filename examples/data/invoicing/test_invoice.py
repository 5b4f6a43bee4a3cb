import unittest

from invoice import total


class Total(unittest.TestCase):
    def test_without_discount(self):
        self.assertEqual(total([10, 30]), 40)

    def test_with_discount(self):
        self.assertEqual(total([10, 30], discount_percent=25), 30)
