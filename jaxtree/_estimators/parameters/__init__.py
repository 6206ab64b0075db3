"""What the estimators take and give: checks, meanings and docstrings."""
