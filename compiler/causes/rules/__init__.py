"""Each file has `ORDER` and `explain(inquiry, node) -> Reason | None`. The first rule with an answer decides."""
