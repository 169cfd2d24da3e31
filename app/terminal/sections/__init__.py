"""The report's optional sections: each file has `ORDER`, and `print_run(report, run)` or `print_report(report)`."""
