orrery_pytest(source.includes ${ORRERY_PYTHON} test_includes.py)
orrery_pytest(source.imports ${ORRERY_PYTHON} test_imports.py)
orrery_pytest(source.elementary ${ORRERY_PYTHON} test_elementary.py)
orrery_pytest(source.tuning ${ORRERY_PYTHON} test_tuning.py)
