"""Qt views. They show a report and emit signals, and compute nothing."""
