orrery_pytest(source.includes ${ORRERY_PYTHON} test_includes.py)
