# The Python client needs no building.

.PHONY: test-python

test-python: $(PROGRAMS)
	$(PYTEST) tests/python --backend=cpu
