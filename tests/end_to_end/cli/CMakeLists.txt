# These use the programs as a script would, and read their files with other people's decoders.
foreach(suite bodies commands coupling docs equations exports grid interruption limits live meshes mpm operating outputs
              overwriting packaging restarts robots snapshots soft sweep tenants visuals)
  orrery_pytest(cli.${suite} ${ORRERY_PYTHON} test_${suite}.py)
endforeach()
orrery_pytest(cli.usd ${ORRERY_NEW_PYTHON} test_usd.py)
