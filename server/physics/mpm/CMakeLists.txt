orrery_library(
  orrery_mpm
  SOURCES body_contacts.cc contact_rows.cc emission.cc estimate.cc fill.cc grains.cc implicit_step.cc lagrangian_step.cc material.cc
          mpm_solver.cc piece_contacts.cc pieces.cc readout.cc rebin.cc sheet_contacts.cc space.cc state.cc substep_size.cc thin_walls.cc
          walls.cc
  ALONE grid.cc transfer.cc materials/respond.cc
  PUBLIC orrery_particles
  PRIVATE absl::strings absl::str_format)
target_compile_options(orrery_mpm PRIVATE ${UNROLL})
