"""Only these of allauth's views are routed. It finds them by the names that it gave them."""

from django.urls import path

from support_agent.people import single_sign_on
from support_agent.people.views import account, invitations, people, sign_in, tokens

urlpatterns = [
    path("sign-in", sign_in.SignIn.as_view(), name="sign_in"),
    path("sign-in", sign_in.SignIn.as_view(), name="account_login"),
    path("sign-in/code", sign_in.EnterCode.as_view(), name="mfa_authenticate"),
    path("sign-in/reset", sign_in.AskForReset.as_view(), name="account_reset_password"),
    path(
        "sign-in/reset/<slug:uidb36>/<slug:key>",
        sign_in.Reset.as_view(),
        name="account_reset_password_from_key",
    ),
    path("sign-in/sso", sign_in.with_provider, name="sso"),
    path(
        "sign-in/sso/callback",
        single_sign_on.callback,
        {"provider_id": "sso"},
        name="openid_connect_callback",
    ),
    path("invitations/<slug:secret>", invitations.accept, name="invitation"),
    path("account", account.overview, name="account"),
    path("account/confirm", account.ConfirmPassword.as_view(), name="account_reauthenticate"),
    path("account/code", account.ConfirmCode.as_view(), name="mfa_reauthenticate"),
    path("account/second-factor", account.turn_on, name="mfa_activate_totp"),
    path("account/second-factor/off", account.TurnOff.as_view(), name="mfa_deactivate_totp"),
    path("account/recovery-codes", account.Codes.as_view(), name="mfa_view_recovery_codes"),
    path("account/recovery-codes/new", account.NewCodes.as_view(), name="new_recovery_codes"),
    path("account/sso", account.connect, name="connect_sso"),
    path("account/sso/disconnect", account.disconnect, name="disconnect_sso"),
    path("people", people.listing, name="people"),
    path("people/second-factor", people.set_rule, name="second_factor_rule"),
    path("people/<int:key>", people.person, name="person"),
    path("people/<int:key>/reset", people.reset_second_factor, name="reset_second_factor"),
    path("people/invitations", invitations.listing, name="invitations"),
    path("people/invitations/<int:key>/again", invitations.again, name="invite_again"),
    path("people/invitations/<int:key>/withdraw", invitations.withdraw, name="uninvite"),
    path("tokens", tokens.listing, name="tokens"),
    path("tokens/program", tokens.add_program, name="add_program"),
    path("tokens/<int:key>/rotate", tokens.rotate, name="rotate_token"),
    path("tokens/<int:key>/revoke", tokens.revoke, name="revoke_token"),
]
