"""Quantizing a model for a provider. Others use `quantizer.quantize` and `measuring.measure_quantized`."""
