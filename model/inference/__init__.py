"""Shape inference node by node, which also follows the small integer values that shapes are computed from."""
