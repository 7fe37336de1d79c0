orrery_pytest(source.includes ${ORRERY_PYTHON} test_includes.py)
orrery_pytest(source.tuning ${ORRERY_PYTHON} test_tuning.py)
