"""What rounding costs a model's outputs, in all and layer by layer.

`yardstick` holds a model to the float one, `roundings` finds where a quantized model rounds, and `switchboard` runs the
float model with any of those roundings switched on.
"""
