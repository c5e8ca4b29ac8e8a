"""A Django sign-up that asks bloomgate whether a name is free, and its own table when bloomgate cannot say.

python signup.py migrate
bloomgate attach members --database sqlite:site.sqlite --table auth_user --column username
bloomgate serve &
python signup.py runserver
"""

import json
import os
import sys
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.management import execute_from_command_line
from django.db import IntegrityError
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.csrf import ensure_csrf_cookie
from django.views.decorators.http import require_POST

REGISTRY = os.environ.get("BLOOMGATE_URL", "http://127.0.0.1:8407") + "/v1/registries/members"
HEADERS = {"Authorization": "Bearer " + os.environ.get("BLOOMGATE_READ_TOKEN", "none")}


def is_available(name: str) -> tuple[bool, str]:
    """Whether the name is free, and who said so."""
    try:
        with urlopen(
            Request(f"{REGISTRY}/check?{urlencode({'id': name})}", headers=HEADERS), timeout=1
        ) as reply:
            answer = json.load(reply)
        return answer["status"] == "available", answer["decided_by"]
    except HTTPError as error:
        # A wrong token or registry is a fault to be seen, and so is not hidden by the fallback.
        if error.code != 503:
            raise
    except OSError:
        pass
    return not get_user_model().objects.filter(username=name).exists(), "django"


@ensure_csrf_cookie
def check(request: HttpRequest) -> JsonResponse:
    # Django stores names in this form, so it is the one to ask about.
    name = get_user_model().normalize_username(request.GET.get("username", ""))
    available, decided_by = is_available(name)
    return JsonResponse({"available": available, "decided_by": decided_by})


@require_POST
def sign_up(request: HttpRequest) -> JsonResponse:
    users = get_user_model()
    user = users(username=users.normalize_username(request.POST.get("username", "")))
    user.set_password(request.POST.get("password"))
    try:
        user.clean_fields()
        # A check reserves nothing. The UNIQUE index picks the winner.
        user.save()
    except ValidationError as error:
        return JsonResponse({"errors": error.messages}, status=422)
    except IntegrityError:
        return JsonResponse({"errors": ["That name is taken."]}, status=409)
    return JsonResponse({"username": user.get_username()}, status=201)


urlpatterns = [path("check", check), path("signup", sign_up)]

if __name__ == "__main__":
    settings.configure(
        ALLOWED_HOSTS=["localhost", "127.0.0.1"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "site.sqlite"}},
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
        MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware"],
        ROOT_URLCONF=__name__,
        SECRET_KEY=os.urandom(32).hex(),
    )
    execute_from_command_line(sys.argv)
