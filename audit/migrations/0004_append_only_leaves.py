from django.db import migrations

from audit.triggers import refuse


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_sealing")]

    operations = [refuse("audit_leaf", "UPDATE", "DELETE"), refuse("audit_seal", "DELETE")]
