"""Who may open what. test_routes.py fails until each route of the root URLconf has a row here.

A route goes by its name, or by its pattern if it has none.
"""

ALL = {"staff", "approver", "auditor", "admin"}
CHAT, APPROVE = ALL - {"auditor"}, {"approver", "admin"}
AUDIT, ADMIN = {"auditor", "admin"}, {"admin"}
SIGNED_IN, NOBODY = ALL | {"no role"}, set()


def model_pages(app, model, *, view=ADMIN, add=NOBODY, delete=NOBODY):
    name = f"admin:{app}_{model}"
    return [
        ("GET", f"{name}_changelist {name}_change", view),
        ("GET", f"{name}_add", add),
        ("GET", f"{name}_delete", delete),
        # For a row that does not exist, Django redirects before it checks the model's rights.
        ("GET", f"{name}_history admin/{app}/{model}/<path:object_id>/", AUDIT),
    ]


# With a signed-in browser: methods, routes, roles.
PAGES = [
    # The console
    ("GET", "inbox status conversation events approvals approval refunds export attention", ALL),
    ("GET", "denials refund orders order customers customer overview policy store", ALL),
    ("GET", "to_do awaited_goods awaited_payments actions action photo", ALL),
    ("GET POST", "new_conversation withdraw saved_replies saved_reply", CHAT),
    ("GET", "refund_form action_form filled_in", CHAT),
    ("POST", "offer preview start_action finish action_returned close_note start_sync", CHAT),
    ("POST", "send assign quote act returned live_quote confirm_refund", CHAT),
    ("POST", "typing ask_for_draft review_draft send_again delete_saved_reply", CHAT),
    ("POST", "decide override resolve pause record_payment", APPROVE),
    ("GET POST", "import upload new_article article", ADMIN),
    ("GET", "upload_report articles article_search questions", ADMIN),
    ("POST", "delete_article upload_articles dismiss_question policy supervise", ADMIN),
    # Mail
    ("GET", "screened_mail mail_message mail_download mail_attachment", ALL),
    ("POST", "accept_mail", CHAT),
    # One's own account
    ("GET POST", "password account_reauthenticate mfa_reauthenticate", SIGNED_IN),
    ("GET POST", "mfa_activate_totp mfa_deactivate_totp new_recovery_codes", SIGNED_IN),
    ("GET", "mfa_view_recovery_codes", SIGNED_IN),
    ("GET", "account tokens", ALL),
    ("POST", "connect_sso disconnect_sso tokens rotate_token revoke_token", ALL),
    # People
    ("GET", "people", ADMIN),
    ("GET POST", "person invitations add_program", ADMIN),
    ("POST", "second_factor_rule reset_second_factor invite_again uninvite", ADMIN),
    # The policy's form
    ("GET", "policy_advanced", ADMIN),
    ("GET POST", "policy_edit new_policy_rule policy_rule policy_review policy_shop", ADMIN),
    ("POST", "policy_try policy_choices policy_discard policy_restore", ADMIN),
    # Setting up
    ("GET", "setup setup_orders setup_model setup_widget widget_preview", ADMIN),
    ("GET", "setup_webhooks setup_subscriptions setup_webhook", ADMIN),
    ("GET POST", "setup_email new_webhook new_subscription", ADMIN),
    ("POST", "dismiss_setup skip_step setup_check rotate_webhook revoke_webhook", ADMIN),
    ("POST", "switch_webhook choose_events test_webhook", ADMIN),
    ("POST", "run_delivery_again send_event_again", ADMIN),
    # The report and notices
    ("GET", "report report_csv", ALL),
    ("GET POST", "notices", ALL),
    ("POST", "slack_topics slack_test slack_again", ADMIN),
    # The reviewer's pages
    (
        "GET",
        "admin:audit_samples admin:audit_sample admin:audit_rights admin:audit_progress",
        AUDIT,
    ),
    ("POST", "admin:audit_export_list admin:audit_draw_sample admin:audit_export_sample", AUDIT),
    ("POST", "admin:audit_verify_now", AUDIT),
    ("POST", "admin:audit_personal_data", ADMIN),
    ("GET", "admin:audit_home admin:audit_conversations admin:audit_activity", AUDIT),
    ("GET", "admin:audit_refunds admin:audit_refund admin:audit_actions admin:audit_action", AUDIT),
    ("GET", "admin:audit_status admin:audit_stream_changelist admin:audit_stream_change", AUDIT),
    ("POST", "admin:audit_review admin:audit_export admin:audit_export_found", AUDIT),
    ("GET POST", "admin:audit_stream_add admin:audit_stream_delete", NOBODY),
    # Django's admin
    ("GET", "admin:index admin:jsi18n admin:view_on_site admin:app_list admin/(?P<url>.*)$", AUDIT),
    ("GET", "admin:password_change admin:password_change_done", AUDIT),
    ("GET", "admin:autocomplete", NOBODY),
    ("GET POST", "admin:auth_user_password_change admin:erase_visitor", ADMIN),
    *model_pages("auth", "user", add=ADMIN),
    *model_pages("access", "token"),
    *model_pages("axes", "accessattempt", delete=ADMIN),
    *model_pages("axes", "accesslog", view=NOBODY),
    *model_pages("axes", "accessfailurelog", view=NOBODY),
    *model_pages("orders", "customer"),
    *model_pages("support_mail", "email"),
    *model_pages("webhooks", "endpoint"),
    *model_pages("webhooks", "subscription"),
    *model_pages("webhooks", "delivery"),
    *model_pages("webhooks", "outgoingevent"),
]


def v1(routes):
    return " ".join(f"api/v1/{route}" for route in routes.split())


def each(parent, routes):
    return v1(" ".join(f"{parent}/{route}" for route in routes.split()))


# With an API token: methods, routes, the token's roles.
API = [
    ("GET", "metrics", ALL),
    ("GET", v1("conversations conversations/<uuid:key> orders/<path:order_id>"), ALL),
    ("GET", v1("refunds refunds/<str:key> actions actions/<str:key>"), ALL),
    ("POST", v1("conversations tools/<str:name>"), CHAT),
    ("POST", each("conversations/<uuid:key>", "messages confirm replies"), CHAT),
    ("POST", each("refunds/<str:key>", "return complete fail"), CHAT),
    ("POST", each("actions/<str:key>", "return complete fail"), CHAT),
    ("POST", each("refunds/<str:key>", "approve reject"), APPROVE),
    ("POST", each("actions/<str:key>", "approve reject payment"), APPROVE),
    ("POST", v1("denials/<int:key>/override"), APPROVE),
    ("POST", v1("orders"), ADMIN),
]

# With no role: methods, routes, and the status that a stranger gets who brings no secret.
OUTSIDE = [
    ("GET", "livez api/docs openapi chat:help chat:widget", 200),
    ("GET", "healthz", 200),
    ("GET", "sign_in account_login account_reset_password account_reset_password_from_key", 200),
    ("GET", "favicon.ico admin:login mfa_authenticate", 302),
    ("POST", "sign_out admin:logout admin/logout/", 302),
    ("GET", "api/", 404),
    # These need a provider to be set up.
    ("POST", "sso", 404),
    ("GET", "openid_connect_callback", 404),
    # These need the secret in the link, a signature or a password of their own.
    ("GET POST", "invitation mail_confirm", 404),
    ("POST", "webhook", 401),
    ("POST", "chat:identity", 400),
    ("POST", "anymail/<path:rest>", 403),
    # Anyone gets a visitor's token and an empty thread. The rest of the chat needs a token.
    ("POST", "chat:session", 204),
    ("GET", "chat:thread", 200),
    ("GET", "chat:orders chat:photo", 401),
    ("POST", "chat:sign_in chat:code chat:sign_out chat:seen chat:message", 401),
    ("POST", "chat:person chat:offer chat:rating chat:track chat:change", 401),
]
