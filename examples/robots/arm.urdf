<?xml version="1.0"?>
<!-- A turntable, two arms and a paddle. With every angle at 0, it points along X. -->
<robot name="arm">
  <link name="base">
    <inertial>
      <origin xyz="0 0 0.04"/>
      <mass value="10"/>
      <inertia ixx="0.041" iyy="0.041" izz="0.072" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.12" length="0.08"/></geometry>
    </collision>
  </link>

  <joint name="waist" type="continuous">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit effort="60" velocity="1.5"/>
    <dynamics damping="0.5"/>
  </joint>

  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.11"/>
      <mass value="3"/>
      <inertia ixx="0.015" iyy="0.015" izz="0.0054" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.06" length="0.18"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.22" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.06" length="0.14"/></geometry>
    </collision>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="turret"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.22"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.5" upper="2.6" effort="80" velocity="1.5"/>
    <dynamics damping="0.5"/>
  </joint>

  <link name="upper_arm">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="2"/>
      <inertia ixx="0.0015" iyy="0.027" izz="0.027" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.2 0 0"/>
      <geometry><box size="0.4 0.07 0.06"/></geometry>
    </collision>
    <collision>
      <origin xyz="0.4 0 0" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.045" length="0.1"/></geometry>
    </collision>
  </link>

  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.4 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.5" upper="2.5" effort="40" velocity="2"/>
    <dynamics damping="0.3"/>
  </joint>

  <link name="forearm">
    <inertial>
      <origin xyz="0.16 0 0"/>
      <mass value="1.2"/>
      <inertia ixx="0.0005" iyy="0.012" izz="0.012" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0.175 0 0" rpy="0 1.5707963 0"/>
      <geometry><cylinder radius="0.025" length="0.35"/></geometry>
    </collision>
  </link>

  <joint name="wrist" type="revolute">
    <parent link="forearm"/>
    <child link="hand"/>
    <origin xyz="0.35 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2" upper="2" effort="15" velocity="3"/>
    <dynamics damping="0.1"/>
  </joint>

  <link name="hand">
    <inertial>
      <origin xyz="0.07 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.0006" iyy="0.0016" izz="0.0011" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <geometry><sphere radius="0.035"/></geometry>
    </collision>
    <collision>
      <origin xyz="0.09 0 0"/>
      <geometry><box size="0.14 0.02 0.12"/></geometry>
    </collision>
  </link>
</robot>
