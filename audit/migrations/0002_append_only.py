from django.db import migrations

from audit.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [
        refuse("audit_entry", "UPDATE", "DELETE"),
        # Content may be erased, and a pending row goes once its entry is sealed.
        refuse("audit_body", "UPDATE"),
        refuse("audit_pending", "UPDATE"),
    ]
