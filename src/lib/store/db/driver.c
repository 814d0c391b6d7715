#include "lib/store/db/driver.h"

#include <stdio.h>

void db_note_trouble(struct db *db, const char *cause)
{
    snprintf(db->trouble, sizeof(db->trouble), "%.*s", (int)strcspn(cause, "\n"), cause);
}
