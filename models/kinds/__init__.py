"""What a task answers with. Each kind encodes its targets, calibrates, answers and reports."""
