"""What rounding costs a model's outputs, in all and layer by layer.

`yardstick` holds a model to the float one, `roundings` finds where a quantized model rounds, `switchboard` runs the
float model with any of those roundings switched on, and `shares` chooses which to try.

float16 has its own switches, in `accuracy.half_rounding`. It rounds by node, in subgraphs too, and always in the same
way. Integers round by tensor, each with steps or stored values that must be fed.
"""
