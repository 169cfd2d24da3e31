"""Quantizing a model for a provider. Others use `quantizer.quantize` and `measuring.measure_quantized`.

For integers, `preparation` readies the float model, `calibration` finds its ranges, `trials` builds a model from a
plan, and `promotion` searches for the plan. `integers` runs those in turn. `halves` has `search.halving` make float16.
"""
