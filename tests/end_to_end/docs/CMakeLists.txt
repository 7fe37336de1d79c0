# These start none of the programs. The manual's commands and scenes are run in ../cli/test_docs.py.
foreach(suite extending reference)
  orrery_pytest(docs.${suite} ${ORRERY_PYTHON} test_${suite}.py)
endforeach()
