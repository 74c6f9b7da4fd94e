"""Which of a candidate's choices a PyTorch reference adopts. Needs PyTorch."""

import unittest

import torch
import torch.nn.functional as functional
from kernvet import ties


def follow(reference, x, answer, order=ties.AS_THEY_FALL):
    x = torch.tensor(x, dtype=torch.float64)
    output = torch.tensor(answer)

    def evaluate(watching):
        with watching:
            result = reference(x)
        output.copy_(result)

    ties.follow(evaluate, [output], order, [torch.float32])
    return output.tolist()


class Ties(unittest.TestCase):
    def expect(self, reference, x, right, wrong):
        for answer in right:
            self.assertEqual(follow(reference, x, answer), answer)
        for answer in wrong:
            self.assertNotEqual(follow(reference, x, answer), answer)

    def test_topk_and_sort_take_any_of_equals_once(self):
        x = [1, 3, 3, 3, 2]
        wrong = [[1, 1], [1, 4], [1, 5], [-1, 2]]
        self.expect(lambda x: x.topk(2).indices, x, [[1, 2], [3, 1]], wrong)
        self.expect(lambda x: x.argsort(descending=True)[:2], x, [[1, 2], [3, 2]], wrong)
        self.expect(lambda x: x.topk(4, sorted=False)[1], x, [[4, 3, 2, 1]], [[0, 3, 2, 1]])

    def test_each_row_is_judged_alone_along_any_dimension(self):
        x = [[2, 1], [2, 1], [0, 1]]
        self.expect(lambda x: x.max(0).indices, x, [[1, 2], [0, 0]], [[2, 2]])
        self.assertEqual(follow(lambda x: x.max(0).indices, x, [2, 2]), [0, 2])

    def test_what_pytorch_promises_is_kept(self):
        self.expect(lambda x: x.argmax(), [3, 3], [0], [1])
        self.expect(lambda x: x.sort(stable=True).indices, [3, 3], [[0, 1]], [[1, 0]])

    def test_computed_values_may_be_nearly_equal(self):
        x = [2, 1, 1 + 1e-7, 1.01]
        self.expect(lambda x: (x * 3).argmin(0), x, [1, 2], [0, 3, 4])
        self.expect(lambda x: x.min(0).indices, x, [1], [2])

    def test_a_large_mask_does_not_make_the_others_equal(self):
        self.expect(lambda x: (x * 2).topk(1).indices, [1, 2, -1e9, -1e9], [[1]], [[0], [2]])

    def test_scans_and_pools_keep_to_their_windows(self):
        self.expect(lambda x: x.cummax(0).indices, [1, 1, 1], [[0, 0, 1]], [[1, 1, 2]])

        def pool(x):
            return functional.max_pool2d(x, 2, return_indices=True)[1]

        self.expect(pool, [[[1] * 4] * 2], [[[[5, 3]]], [[[1, 6]]]], [[[[2, 3]]]])

    def test_a_choice_that_no_output_shows_is_made_in_the_order_asked_for(self):
        def chosen(x):
            return torch.zeros(4).index_fill(0, x.topk(2).indices, 1).long()

        x, answer = [1, 5, 1, 1], [0] * 4
        self.assertEqual(follow(chosen, x, answer, ties.TO_FIRST), [1, 1, 0, 0])
        self.assertEqual(follow(chosen, x, answer, ties.TO_LAST), [0, 1, 0, 1])


if __name__ == "__main__":
    unittest.main()
