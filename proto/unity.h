// protoc gives two static arrays the same names in every file that it generates. These macros make the names
// unique, so that the files can be compiled as one unit.
#pragma once

#define ORRERY_JOIN(name, id) name##id
#define ORRERY_UNIQUE(name, id) ORRERY_JOIN(name, id)
#define schemas ORRERY_UNIQUE(schemas, FILE_ID)
#define file_default_instances ORRERY_UNIQUE(file_default_instances, FILE_ID)
