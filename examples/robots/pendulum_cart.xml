<mujoco model="pendulum cart">
  <option timestep="0.01"/>
  <default>
    <joint damping="0.01"/>
    <geom contype="0" conaffinity="0"/>
  </default>
  <worldbody>
    <geom name="rail" type="capsule" fromto="-1.2 0 0 1.2 0 0" size="0.015" rgba="0.6 0.6 0.65 1"/>
    <body name="cart">
      <joint name="travel" type="slide" axis="1 0 0" range="-1.1 1.1"/>
      <geom type="box" size="0.12 0.06 0.05" mass="1" rgba="0.95 0.65 0.2 1"/>
      <body name="pole" pos="0 -0.08 0">
        <joint name="swing" axis="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 0 0 0.6" size="0.015" mass="0.1" rgba="0.3 0.65 0.95 1"/>
        <site name="tip" pos="0 0 0.6"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor name="push" joint="travel" gear="10" ctrlrange="-1 1"/>
  </actuator>
  <sensor>
    <gyro name="gyro" site="tip"/>
  </sensor>
  <keyframe>
    <key name="tilted" qpos="0 0.2"/>
  </keyframe>
</mujoco>
