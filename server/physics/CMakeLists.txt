find_package(Eigen3 CONFIG REQUIRED GLOBAL)

# Square roots are inlined only if they need not set errno.
add_compile_options(-fno-math-errno)

# Eigen's own threads would escape the scheduler, and its choice of blocks by the size of the cache would change the bits.
add_compile_definitions(EIGEN_DONT_PARALLELIZE EIGEN_NO_CPUID)

# For kernels with loops over axes, rows and columns, which -O2 neither unrolls nor vectorises.
set(UNROLL $<$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${ORRERY_SANITIZE}>>>:-O3>)

# What the solvers share. Each of these may use those before it.
add_subdirectory(base)
add_subdirectory(parallel)
add_subdirectory(math)
add_subdirectory(linear)
add_subdirectory(articulation)
add_subdirectory(geometry)
add_subdirectory(solver)
add_subdirectory(particles)
add_subdirectory(coupling)

add_subdirectory(grid)
add_subdirectory(liquid)
add_subdirectory(mpm)
add_subdirectory(ode)
add_subdirectory(probes)
add_subdirectory(rigid)
add_subdirectory(soft)
