"""The rounding that a reference is excused within one operator. Needs PyTorch."""

import unittest

import torch
from kernvet.rounding import Noise, Rounding


class InnerRounding(unittest.TestCase):
    def spread(self, function, values, repeats=(4000,), is_narrow=False):
        """Of the result, for each unit of jitter."""
        inputs = torch.tensor(values, dtype=torch.float64).repeat(repeats)
        with Rounding(2**-14, Noise(), is_narrow):
            result = function(inputs)
        return float((result - function(inputs)).square().mean().sqrt()) * 2**14

    def test_only_a_narrow_sigmoid_may_come_from_a_coarse_tanh(self):
        silu = torch.nn.functional.silu
        self.assertAlmostEqual(self.spread(silu, -16.0, is_narrow=True), 1 / 32, delta=0.002)
        self.assertEqual(self.spread(silu, -16.0), 0)

    def test_gelu_is_excused_only_where_its_terms_cancel(self):
        gelu = torch.nn.functional.gelu
        self.assertAlmostEqual(self.spread(gelu, -4.0), 2, delta=0.1)
        self.assertLess(self.spread(gelu, -0.01), 1e-4)
        self.assertLess(self.spread(gelu, -30.0), 1e-30)

    def test_mish_is_excused_only_in_its_tail(self):
        mish = torch.nn.functional.mish
        self.assertAlmostEqual(self.spread(mish, -12.0), 12, delta=0.6)
        self.assertEqual(self.spread(mish, 12.0), 0)
        self.assertLess(self.spread(mish, -100.0), 1e-30)

    def test_a_normalisation_is_excused_the_rounding_of_its_mean(self):
        layers = torch.nn.functional
        scale = torch.full((6,), 3, dtype=torch.float64)
        norms = [
            lambda x: layers.layer_norm(x, (2,), scale[:2]),
            lambda x: layers.group_norm(x, 3, scale),
            lambda x: layers.group_norm(x.view(-1, 6, 1, 1, 2), 6, scale),
            lambda x: layers.group_norm(x.view(-1, 6), 3, scale),
            lambda x: layers.instance_norm(x, weight=scale),
        ]
        for norm in norms:
            self.assertAlmostEqual(self.spread(norm, [99.0, 101.0], (500, 6, 1)), 300, delta=15)
            self.assertEqual(self.spread(norm, [-1.0, 1.0], (500, 6, 1)), 0)
        known = self.spread(lambda x: layers.batch_norm(x, scale, scale), [99.0], (5, 6))
        self.assertEqual(known, 0)
