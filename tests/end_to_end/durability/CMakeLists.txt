# What a real server keeps through kills, stops, full disks and retries.
foreach(suite journal retries)
  orrery_pytest(durability.${suite} ${ORRERY_PYTHON} test_${suite}.py)
endforeach()
