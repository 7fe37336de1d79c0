orrery_test(
  http_test
  SOURCES mock_service.cc port_test.cc web_client.cc
  LIBRARIES orrery_http_port orrery_common OpenSSL::SSL)
